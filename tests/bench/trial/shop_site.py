"""A web shop's back office: a log-in form, and behind it a table of orders that is the same every time."""

import http.server
import random
from datetime import date, timedelta
from urllib.parse import parse_qs

ACCOUNT = {"user": ["demo"], "password": ["demo-password"]}
COOKIE = "shop=signed-in"
COLUMNS = ("Order", "Date", "Customer", "Items", "Total", "Status")
PLACES = ("Alder", "Birch", "Cedar", "Hazel", "Juniper", "Larch", "Maple", "Rowan")
TRADES = ("Bakery", "Books", "Cycles", "Dental", "Garage", "Studio")
STATUSES = {"delivered": 55, "shipped": 20, "processing": 10, "refunded": 10, "on hold": 5}  # and their weights
FORM = """<form method="post" action="/login">
<p><label>Username <input name="user" autocomplete="username"></label></p>
<p><label>Password <input name="password" type="password" autocomplete="current-password"></label></p>
<button>Sign in</button></form>"""


def orders():
    chance = random.Random(7)
    for index in range(120):
        day = date(2024, 3, 1) + timedelta(days=index // 2)
        customer = f"{chance.choice(PLACES)} {chance.choice(TRADES)}"
        items = chance.randint(1, 9)
        total = items * chance.randint(400, 16000) / 100
        [status] = chance.choices(list(STATUSES), list(STATUSES.values()))
        yield 1001 + index, day, customer, items, f"${total:,.2f}", status


def table_row(tag, cells):
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>\n"


def order_table():
    rows = "".join(table_row("td", order) for order in orders())
    return f"<table><thead>{table_row('th', COLUMNS)}</thead><tbody>{rows}</tbody></table>"


class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/favicon.ico":
            self.send(204, {})
        elif self.path == "/login":
            self.send_page(200, "Sign in", FORM)
        elif COOKIE not in self.headers.get("Cookie", ""):
            self.send(303, {"Location": "/login"})
        elif self.path in ("/", "/orders"):
            self.send_page(200, "Orders", order_table())
        else:
            self.send_page(404, "Not found", '<a href="/orders">Orders</a>')

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        if form == ACCOUNT:
            self.send(303, {"Location": "/orders", "Set-Cookie": f"{COOKIE}; HttpOnly"})
        else:
            self.send_page(401, "Sign in", f"<p>Wrong username or password.</p>{FORM}")

    def send_page(self, status, title, body):
        page = f"<!doctype html><title>{title} - Shop</title><h1>{title}</h1>\n{body}"
        self.send(status, {"Content-Type": "text/html; charset=utf-8"}, page)

    def send(self, status, headers, body=""):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())
