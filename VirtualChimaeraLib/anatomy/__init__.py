"""The atlas, the description of its organ, and what is measured or checked on a placement of it."""
