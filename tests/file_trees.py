"""Lays out small projects for tests."""


def write_files(root, files):
    """Write each path's text or bytes under the root, making folders on the way."""
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
