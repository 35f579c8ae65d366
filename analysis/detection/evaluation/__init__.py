"""How well a model does on speakers that it never saw, in figures and in words."""
