"""Filter"""
