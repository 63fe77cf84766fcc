"""RASR's formats: archives, Flow entries, alignments, tyings, and Bliss XML."""
