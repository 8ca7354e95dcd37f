"""Pictures to stones: decide what a picture holds, segment it, trace it, and sort what was found.

Arrays here are indexed [row, column] as displayed. Outlines leave with x right and y up.
"""
