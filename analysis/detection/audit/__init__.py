"""Whether the way in which groups were recorded gives them away."""
