"""Read and write"""
