"""Generated databases in several styles. Each knows its own links, so it can judge a search for them."""

import csv
import datetime
import random
import uuid


class Schema:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.tables, self.links, self.hard = {}, set(), set()

    def add(self, table, rows, **columns):
        """A column is a list, a function of the row's number, or a `Ref`."""
        self.tables[table] = made = {}
        for name, column in columns.items():
            if isinstance(column, Ref):
                (self.hard if column.is_hard else self.links).add((table, name, column.table))
                column = column.cells(self, rows)
            made[name] = [column(n) for n in range(1, rows + 1)] if callable(column) else list(column)

    def add_pairs(self, table, rows, left, right, **columns):
        """A table whose key is two references, each given as its name and its parent."""
        ids = [next(iter(self.tables[parent].values())) for _, parent in (left, right)]
        pairs = sorted({tuple(map(self.random.choice, ids)) for _ in range(rows)})
        self.add(table, len(pairs), **dict(zip((left[0], right[0]), zip(*pairs, strict=True), strict=True)), **columns)
        self.links |= {(table, *left), (table, *right)}

    def between(self, low, high):
        return lambda _: self.random.randint(low, high)

    def one_of(self, *values):
        return lambda _: self.random.choice(values)

    def ids_with_gaps(self, rows):
        return sorted(self.random.sample(range(1, rows * 9 // 8), rows))

    def bosses(self, ids):
        return [None, *(self.random.choice(ids[: 1 + at // 4]) for at in range(len(ids) - 1))]

    def word(self, _=None):
        return "".join(self.random.choice("bdfgklmnprst") + self.random.choice("aeiou") for _ in range(3)).title()

    def words(self, _=None):
        return f"{self.word()} {self.word()}"

    def prose(self, _):
        return " ".join(self.word().lower() for _ in range(self.random.randint(5, 12)))

    def money(self, _):
        return f"{self.random.randint(100, 90_000) / 100:.2f}"

    def day(self, _):
        return datetime.date(2023, 1, 1) + datetime.timedelta(self.random.randrange(500))

    def moment(self, _):
        return datetime.datetime(2023, 1, 1) + datetime.timedelta(seconds=self.random.randrange(40_000_000))

    def uuid(self, _):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def write(self, folder):
        for table, columns in self.tables.items():
            with (folder / f"{table}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return folder


class Ref:
    """Values drawn from a table's first column. A hard link is one that the data need not give away."""

    def __init__(self, table, *, missing=0.0, orphans=(), first=None, is_hard=False):
        self.table, self.missing, self.orphans, self.first, self.is_hard = table, missing, orphans, first, is_hard

    def cells(self, schema, rows):
        ids, draw = next(iter(schema.tables[self.table].values()))[: self.first], schema.random
        cells = [None if draw.random() < self.missing else draw.choice(ids) for _ in range(rows)]
        for at, orphan in zip(draw.sample(range(rows), len(self.orphans)), self.orphans, strict=True):
            cells[at] = orphan
        return cells


def traders(s):
    s.add("Categories", 8, CategoryID=int, CategoryName=s.word, Description=s.prose)
    s.add("Shippers", 3, ShipperID=int, CompanyName=s.words)
    s.add("Suppliers", 29, SupplierID=int, CompanyName=s.words, City=s.word)
    s.add("Customers", 91, CustomerID=lambda n: f"{s.word()[:3]}{n:02}".upper(), CompanyName=s.words, City=s.word)
    s.add("Employees", 9, EmployeeID=int, LastName=s.word, ReportsTo=[2, None, 2, 2, 2, 5, 5, 2, 5], HireDate=s.day)
    s.add("Region", 4, RegionID=int, RegionDescription=s.word)
    s.add("Territories", 53, TerritoryID=lambda n: f"{n * 1811:05}", Description=s.word, RegionID=Ref("Region"))
    s.add_pairs("EmployeeTerritories", 49, ("EmployeeID", "Employees"), ("TerritoryID", "Territories"))
    stock = {"UnitsInStock": s.between(1, 91), "UnitsOnOrder": s.one_of(0, 10, 40), "ReorderLevel": s.between(1, 29)}
    s.add(
        "Products", 77, ProductID=int, Name=s.words, SupplierID=Ref("Suppliers"), CategoryID=Ref("Categories"), **stock
    )
    parties = {"CustomerID": Ref("Customers"), "EmployeeID": Ref("Employees"), "ShipVia": Ref("Shippers")}
    s.add("Orders", 830, OrderID=lambda n: 10247 + n, **parties, OrderDate=s.day, Freight=s.money)
    companies = dict(zip(*list(s.tables["Customers"].values())[:2], strict=True))
    s.tables["Orders"]["ShipName"] = [companies[each] for each in s.tables["Orders"]["CustomerID"]]
    s.add_pairs("Order Details", 2155, ("OrderID", "Orders"), ("ProductID", "Products"), Quantity=s.between(1, 77))
    s.links.add(("Employees", "ReportsTo", "Employees"))


def rentals(s):
    s.add("country", 109, country_id=int, country=s.word)
    s.add("city", 600, city_id=int, city=s.words, country_id=Ref("country"))
    s.add("address", 603, address_id=int, address=s.words, city_id=Ref("city"), phone=s.between(10**9, 10**11))
    s.add("language", 6, language_id=int, name=s.word)
    s.add("store", 2, store_id=int, manager_staff_id=[1, 2], address_id=[1, 2])
    s.add("staff", 2, staff_id=int, first_name=s.word, address_id=[3, 4], store_id=[1, 2], active=[1, 1])
    s.add("customer", 599, customer_id=int, store_id=Ref("store"), address_id=lambda n: n + 4, active=s.between(0, 1))
    s.add("actor", 200, actor_id=int, first_name=s.word, last_name=s.word)
    figures = {"release_year": s.one_of(2006), "rental_duration": s.between(3, 6), "length": s.between(46, 200)}
    s.add("film", 1000, film_id=int, title=s.words, language_id=Ref("language", first=1), **figures)
    s.add("film_text", 1000, film_id=int, title=s.tables["film"]["title"], description=s.prose)
    s.add_pairs("film_actor", 5000, ("actor_id", "actor"), ("film_id", "film"), last_update=s.moment)
    s.add("inventory", 4581, inventory_id=int, film_id=Ref("film"), store_id=Ref("store"))
    who = {"customer_id": Ref("customer"), "staff_id": Ref("staff")}
    s.add("rental", 6000, rental_id=int, rental_date=s.moment, inventory_id=Ref("inventory"), **who)
    s.add("payment", 6005, payment_id=int, **who, rental_id=[*range(1, 6001), *[None] * 5], amount=s.money)
    s.links |= {
        ("store", "manager_staff_id", "staff"),
        ("staff", "store_id", "store"),
        ("film_text", "film_id", "film"),
    }
    s.links |= {
        ("payment", "rental_id", "rental"),
        *((t, "address_id", "address") for t in ("store", "staff", "customer")),
    }


def blog(s):
    """Every key is `id`, and rows have been deleted."""
    s.add("organizations", 12, id=int, name=s.word, seats=s.between(1, 12), plan=s.between(1, 3))
    counts = {"sign_in_count": s.between(1, 40), "role": s.between(0, 3), "age": s.between(18, 80)}
    email = {"email": lambda n: f"u{n}@example.org"}
    s.add("users", 300, id=s.ids_with_gaps(300), **email, organization_id=Ref("organizations"), **counts)
    s.add("profiles", 250, id=int, user_id=s.random.sample(s.tables["users"]["id"], 250), bio=s.prose)
    s.add("categories", 40, id=int, name=s.word, parent_id=s.bosses(range(1, 41)), position=s.between(1, 12))
    counts = {"comments_count": s.between(1, 40), "status": s.between(1, 4), "created_at": s.moment}
    s.add("posts", 900, id=s.ids_with_gaps(900), author_id=Ref("users"), category_id=Ref("categories"), **counts)
    s.add("comments", 2500, id=int, post_id=Ref("posts"), user_id=Ref("users", missing=0.2), rating=s.between(1, 5))
    s.add("tags", 31, id=int, name=s.word, legacy_id=int)
    s.add_pairs("posts_tags", 1500, ("post_id", "posts"), ("tag_id", "tags"))
    anything = {"record_type": s.one_of("Post", "Comment"), "record_id": s.between(1, 2500)}
    s.add("attachments", 700, id=int, **anything, month=s.between(1, 12), day=s.between(1, 31), job_id=s.between(1, 7))
    s.links |= {("profiles", "user_id", "users"), ("categories", "parent_id", "categories")}


def cryptic(s):
    """Names say nothing."""
    s.add("T01", 340, F01=int, F02=s.words, F03=s.between(1, 5), F04=s.between(18, 90), F05=s.bosses(range(1, 341)))
    s.add("T02", 85, F01=lambda n: 7000 + n, F02=s.word, F03=s.money)
    s.add("T03", 14, F01=lambda n: f"W{n}{s.word()[:2]}", F02=s.words)
    s.add("T04", 7, F01=int, F02=s.word)
    s.add(
        "T05", 1200, F01=s.ids_with_gaps(1200), F02=Ref("T01"), F03=Ref("T03"), F04=Ref("T04", is_hard=True), F05=s.day
    )
    s.add("T06", 4000, F01=s.uuid, F02=Ref("T05"), F03=Ref("T02"), F04=s.between(1, 20), F05=s.between(1, 250))
    s.add("T07", 500, F01=int, F02=Ref("T06"), F03=s.between(1990, 2024), F04=s.between(0, 1), F05=s.between(1, 100))
    s.links.add(("T01", "F05", "T01"))


def dirty(s):
    s.add("customers", 400, cust_no=[*range(1001, 1399), 1007, 1100], name=s.words)
    s.add("products", 60, sku=lambda n: f"SKU-{n:04}", price=s.money)
    s.add("depots", 9, id=int, town=s.word)
    links = {
        "cust_no": Ref("customers", missing=0.05, orphans=[9999, 0, "N/A", "x17", 1400]),
        "item": Ref("products", orphans=["SKU-9999", "sku-0001"]),
        "depot_id": Ref("depots", orphans=[-1] * 300),
        "bill_to": Ref("customers", orphans=[5, 77777]),
    }
    s.add("orders", 2000, id=int, **links, units=s.between(1, 9))
    s.add("visits", 900, at=s.moment, customer=lambda _: s.random.choice([f"{s.random.randint(1001, 1398)}.0", None]))
    s.links.add(("visits", "customer", "customers"))


def warehouse(s):
    days = [datetime.date(2023, 1, 1) + datetime.timedelta(n) for n in range(500)]
    s.add("dim_date", 500, date=days, year=[day.year for day in days], month=[day.month for day in days])
    s.add("dim_store", 12, store_key=int, store_name=s.word, floor_area=s.between(100, 900))
    s.add("dept", 4, deptno=lambda n: 10 * n, dname=s.word)
    s.add(
        "emp", 14, empno=(ids := sorted(s.random.sample(range(7300, 7999), 14))), mgr=s.bosses(ids), deptno=Ref("dept")
    )
    s.add("weather", 500, observed=days, degrees=s.between(1, 12))
    facts = {"sold_on": Ref("dim_date"), "store_key": Ref("dim_store"), "off": s.one_of(10, 20, 30)}
    s.add("fact_sales", 3000, **facts, amount=s.money)
    lines = [(order, line) for order in range(501, 1100) for line in range(1, s.random.randint(2, 6))]
    s.add("order_lines", len(lines), order_no=[a for a, _ in lines], line=[b for _, b in lines], packs=s.between(1, 3))
    back = [s.random.choice(lines) for _ in range(200)]
    s.add("returns", 200, id=int, doc=[a for a, _ in back], pos=[b for _, b in back], boxes=s.between(1, 2))
    s.links |= {("emp", "mgr", "emp"), ("returns", "doc+pos", "order_lines")}
    s.hard.add(("weather", "observed", "dim_date"))


def airline(s):
    """Columns that look like parents and are not, and a parent that is no key."""
    codes = s.random.sample(sorted({s.word()[:3].upper() for _ in range(300)}), 60)
    s.add("airports", 200, id=int, name=s.words, iata=[*codes, *[None] * 140])
    s.add("users", 400, id=int, name=s.words)
    s.add("profiles", 90, user_id=s.random.sample(range(1, 401), 90), bio=s.prose)
    members = s.one_of(*s.tables["profiles"]["user_id"])
    s.add("bookings", 700, id=int, user_id=members, origin=s.one_of(*codes), destination=s.one_of(*codes))
    s.tables["users"]["tax_code"] = [f"T{n * 7}" if n % 9 else None for n in range(1, 401)]
    s.tables["bookings"]["tax_code"] = [s.tables["users"]["tax_code"][n - 1] for n in s.tables["bookings"]["user_id"]]
    heads = s.random.sample(range(1, 151), 12)
    s.add("departments", 12, id=int, manager_id=heads)
    s.add("employees", 150, id=int, department_id=Ref("departments"), manager_id=s.one_of(*heads, None))
    s.links |= {(table, "user_id", "users") for table in ("profiles", "bookings")}
    s.links |= {("bookings", end, "airports") for end in ("origin", "destination")}
    s.links |= {(table, "manager_id", "employees") for table in ("departments", "employees")}


def unrelated(s):
    """Many tables of small numbers, and not one link."""
    for n in range(25):
        figures = {name: s.between(1, s.random.choice([3, 5, 10, 12, 24, 50, 100])) for name in ("grade", "floor", "c")}
        s.add(s.word().lower() + "s", 3 + n * n, id=int, name=s.word, **figures, flag=s.one_of("Y", "N"), day=s.day)


def periodic(s):
    """Made-up data repeats its labels and its patterns from table to table."""
    for rows in (200, 210, 333, 400):
        patterns = {"grade": lambda n: n % 5, "shelf": lambda n: 1 + n * n % 97, "bin": lambda n: n * 7 % 83}
        s.add(s.word().lower(), rows, id=int, name="item {}".format, email="u{}@example.org".format, **patterns)


def sprawling(s, tables=60):
    for n in range(tables):
        earlier = list(s.tables)
        parents = {
            s.random.choice(earlier[: s.random.choice([3, n, n])]) for _ in range(s.random.randrange(3) if n else 0)
        }
        links = {f"{parent[:-1]}_id": Ref(parent) for parent in sorted(parents)}
        figures = {"kind": s.between(1, 6), "quantity": s.between(1, 50), "price": s.money, "created_at": s.moment}
        s.add(f"{s.word().lower()}ts", s.random.randint(20, 600), id=int, name=s.words, **links, **figures)


STYLES = [traders, rentals, blog, cryptic, dirty, warehouse, airline, unrelated, periodic, sprawling]


def generated(style, seed, **options):
    style(schema := Schema(seed), **options)
    return schema
