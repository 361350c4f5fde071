"""Workbooks written part by part, for what no library would write."""

import io
import zipfile

NAME_ROW = b'<row><c t="inlineStr"><is><t>Name</t></is></c></row>'

_MAIN = b'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def _links(**targets):
    links = (
        f'<Relationship Id="{kind}" Type="{_KINDS}/{kind}" Target="{to}"/>' for kind, to in targets.items()
    )
    return f"<Relationships>{''.join(links)}</Relationships>"


def workbook(rows=NAME_ROW, strings=b"", styles=b"", *, prolog=b"", above_rows=b"", options="", ballast=b""):
    parts = {
        "_rels/.rels": _links(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": _links(worksheet="a.xml", sharedStrings="/xl/b.xml", styles="c.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{_KINDS}"><workbookPr {options}/>'
        '<sheets><sheet name="People" r:id="worksheet"/></sheets></workbook>',
        "xl/a.xml": b"%b<worksheet %b>%b<sheetData>%b</sheetData></worksheet>"
        % (prolog, _MAIN, above_rows, rows),
        "xl/b.xml": b"<sst %b>%b</sst>" % (_MAIN, strings),
        "xl/c.xml": b"<styleSheet %b><cellXfs>%b</cellXfs></styleSheet>" % (_MAIN, styles),
        "xl/media/image.bin": ballast,
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path, content in parts.items():
            archive.writestr(path, content)
    return packed.getvalue()
