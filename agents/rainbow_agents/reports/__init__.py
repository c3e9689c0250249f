"""Figures as text, CSV, JSON, HTML, Markdown and LaTeX."""
