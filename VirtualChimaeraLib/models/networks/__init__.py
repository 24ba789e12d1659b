"""Graph convolutions, and the paper's autoencoders that are built from them."""
