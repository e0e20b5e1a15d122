"""Tables as people type, save and open them."""
