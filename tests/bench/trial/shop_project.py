"""The files of shop/: a small project whose long test run has five failures, of four causes, and three skips."""

FILES = {
    "pytest.ini": "[pytest]\naddopts = -v\npythonpath = .\ntestpaths = tests\n",
    "shop/__init__.py": "",
    "shop/pricing.py": """\
TAX_RATES = {"DE": 19, "FR": 20, "NL": 21, "US": 0}


def with_tax(cents, country):
    return cents + cents * TAX_RATES[country] // 100
""",
    "shop/checkout.py": """\
COUPONS = {"WELCOME": {"discount": 10}, "SPRING": {"percent": 15}}


def subtotal(cart):
    return sum(price * quantity for price, quantity in cart)


def apply_coupon(cents, code):
    coupon = COUPONS[code]
    return cents - cents * coupon["discount"] // 100


def total(cart, code=None):
    cents = subtotal(cart)
    return apply_coupon(cents, code) if code else cents
""",
    "shop/shipping.py": """\
def cost(grams):
    \"\"\"In cents: a base fee, and a fee for each kilogram begun.\"\"\"
    return 490 + 185 * (grams // 1000)
""",
    "shop/inventory.py": """\
def days_of_stock(units, sold_per_day):
    return units // sold_per_day
""",
    "shop/export.py": """\
def csv_line(cells):
    return ",".join(map(str, cells)).encode("ascii") + b"\\n"
""",
    "tests/test_pricing.py": """\
import pytest

from shop.pricing import with_tax


@pytest.mark.parametrize("euros", range(1, 41))
@pytest.mark.parametrize(("country", "factor"), [("DE", 119), ("FR", 120), ("NL", 121), ("US", 100)])
def test_tax_is_added(euros, country, factor):
    assert with_tax(euros * 100, country) == euros * factor


@pytest.mark.skip(reason="Swiss rates are not agreed yet")
def test_swiss_tax():
    assert with_tax(1000, "CH") == 1081
""",
    "tests/test_checkout.py": """\
import os

import pytest

from shop.checkout import total


@pytest.mark.parametrize("quantity", range(1, 61))
def test_total_without_coupon(quantity):
    assert total([(250, quantity)]) == 250 * quantity


def test_spring_coupon():
    assert total([(1000, 2)], "SPRING") == 1700


@pytest.mark.parametrize("quantity", range(1, 31))
def test_welcome_coupon(quantity):
    assert total([(1000, quantity)], "WELCOME") == 900 * quantity


def test_coupon_on_empty_cart():
    assert total([], "SPRING") == 0


@pytest.mark.skipif("PAYMENT_SANDBOX" not in os.environ, reason="needs the payment sandbox")
def test_card_is_charged():
    assert total([(100, 1)]) == 100
""",
    "tests/test_shipping.py": """\
import pytest

from shop.shipping import cost


@pytest.mark.parametrize("kilograms", range(1, 51))
def test_whole_kilograms(kilograms):
    assert cost(kilograms * 1000) == 490 + 185 * kilograms


def test_part_of_a_kilogram():
    assert cost(4200) == 1415
""",
    "tests/test_inventory.py": """\
import pytest

from shop.inventory import days_of_stock


@pytest.mark.parametrize("days", range(70))
def test_days_of_stock(days):
    assert days_of_stock(days * 3, 3) == days


def test_item_that_never_sells():
    assert days_of_stock(12, 0) is None
""",
    "tests/test_export.py": """\
import pytest

from shop.export import csv_line


@pytest.mark.parametrize("number", range(43))
def test_plain_line(number):
    assert csv_line([number, "tea"]) == b"%d,tea\\n" % number


def test_accented_name():
    assert csv_line([1, "café"]) == "1,café\\n".encode()


@pytest.mark.skip(reason="too slow for every run")
def test_million_lines():
    assert all(csv_line([number]) for number in range(10**6))
""",
}
