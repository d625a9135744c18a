"""Draws the headline benchmark's host tokens as an SVG bar chart."""

COLOURS = ("#b8bfc7", "#7d8894", "#0e7490")  # one for each design, in order
LABELS, BARS, ROW = 170, 450, 22  # pixels


def draw(title, groups):
    """`groups` maps a heading to {design: tokens}. All bars share one linear scale."""
    most = max(tokens for bars in groups.values() for tokens in bars.values())
    parts, y = [f'<text x="16" y="28" font-size="15" font-weight="600">{title}</text>'], 40
    for heading, bars in groups.items():
        y += ROW + 4
        parts.append(f'<text x="16" y="{y}" font-weight="600">{heading}</text>')
        for colour, (design, tokens) in zip(COLOURS, bars.items()):
            y, width = y + ROW, BARS * tokens / most
            parts.append(f'<text x="16" y="{y}">{design}</text>')
            parts.append(f'<rect x="{LABELS}" y="{y - 12}" width="{width:.1f}" height="15" rx="2" fill="{colour}"/>')
            parts.append(f'<text x="{LABELS + width + 6:.1f}" y="{y}">{tokens:,.0f}</text>')
    size = f'width="{LABELS + BARS + 80}" height="{y + 18}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#1f2933">'
    return "\n".join([opening, f'<rect {size} rx="8" fill="#fff"/>', *parts, "</svg>\n"])
