"""Transform"""
