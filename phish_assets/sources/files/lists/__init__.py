"""Label files and public lists: what they say of each address."""
