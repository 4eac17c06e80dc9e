"""The recipe of the bundled model of surname origins."""
