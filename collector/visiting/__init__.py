"""The rules of a speaker's visit, from the door to the last take. Each call is safe to repeat."""
