"""Spreadsheets. calamine reads their values, and a survey of each format finds what calamine leaves out."""
