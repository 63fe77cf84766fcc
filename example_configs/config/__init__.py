"""Example graphs. Run one from the folder above: sis m -r config/hybrid.py"""
