"""The codec interface, codewords and their files, and a folder for each codec."""
