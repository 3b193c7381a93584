"""One cell of text, and the token, number or date that it stands for."""
