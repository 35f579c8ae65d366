"""Where inputs are, and how outputs are written: whole, with a record, and never over a user's."""
