"""Graph convolutions and the networks built from them."""
