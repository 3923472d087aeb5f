"""Random creatures of every body plan, in random scenes, with every pixel labelled. The anatomy probe learns on them.

The unit of length is about the creature's spine, and angles are in degrees. The numbers in these
modules are drawings: each places or sizes one feature of a body, and none was tuned on a score.
"""
