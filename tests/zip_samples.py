"""Makes small zips, and Word and PowerPoint files, for tests."""

import zipfile

NAMESPACES = " ".join(f'xmlns:{prefix}="urn:{prefix}"' for prefix in ("w", "a", "p", "r", "mc"))


def make_zip(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def links(*kinds_and_targets):
    """Each has its target for an id."""
    items = (f'<Relationship Id="{target}" Type="x/{kind}" Target="{target}"/>' for kind, target in kinds_and_targets)
    return f"<Relationships>{''.join(items)}</Relationships>"


def part(xml):
    return f"<w:root {NAMESPACES}>{xml}</w:root>"


def make_docx(path, body, **parts):
    """`parts` are such as styles, numbering and footnotes."""
    files = {
        "_rels/.rels": links(("officeDocument", "word/document.xml")),
        "word/document.xml": part(f"<w:body>{body}</w:body>"),
        "word/_rels/document.xml.rels": links(*((kind, f"{kind}.xml") for kind in parts)),
    }
    return make_zip(path, files | {f"word/{kind}.xml": part(xml) for kind, xml in parts.items()})


def make_pptx(path, slides, notes):
    """`slides` has each part's shapes by its name, in the order of the show. `notes` are those of the first."""
    files = {
        "_rels/.rels": links(("officeDocument", "ppt/presentation.xml")),
        "ppt/presentation.xml": part("".join(f'<p:sldId id="1" r:id="{name}"/>' for name in slides)),
        "ppt/_rels/presentation.xml.rels": links(*(("slide", name) for name in slides)),
        f"ppt/_rels/{next(iter(slides))}.rels": links(("notesSlide", "notes.xml")),
        "ppt/notes.xml": part(notes),
    }
    return make_zip(path, files | {f"ppt/{name}": part(xml) for name, xml in slides.items()})
