"""What a reader sees of a page."""

_PAST_THE_EDGE = """() => [...document.querySelectorAll("td, p, h2, h3, dd, svg, select, input")]
  .filter((part) => part.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
  .map((part) => part.textContent)"""


def off_the_screen(page):
    """The words that can be read only by scrolling sideways."""
    return page.evaluate(_PAST_THE_EDGE)


def rows_shown(page, table):
    return [row.locator("td").all_text_contents() for row in page.locator(f"#{table} tbody tr:visible").all()]
