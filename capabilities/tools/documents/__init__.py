"""The text of HTML pages and PDFs, for fetch_page.py and read_file.py."""
