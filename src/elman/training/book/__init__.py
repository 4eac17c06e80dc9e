"""The recipe of Rao and McMahan's chapter 6."""
