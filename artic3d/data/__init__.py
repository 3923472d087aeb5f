"""A photo, its pixels and its mask, from files as people save them."""
