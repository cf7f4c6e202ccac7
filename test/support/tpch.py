"""A small database in the shape of TPC-H, seeded changes to it, and the benchmark's 22 queries.

The domains are far narrower than the benchmark's, so that every query finds rows among a few
thousand.  Each LIMIT is low enough to cut rows off, and its order ends in a key, to break ties.
"""

from datetime import date, timedelta
from decimal import Decimal
from random import Random

SCHEMA = """
    CREATE TABLE region (r_regionkey int PRIMARY KEY, r_name char(25), r_comment varchar(152));
    CREATE TABLE nation (n_nationkey int PRIMARY KEY, n_name char(25), n_regionkey int,
        n_comment varchar(152));
    CREATE TABLE supplier (s_suppkey int PRIMARY KEY, s_name char(25), s_address varchar(40),
        s_nationkey int, s_phone char(15), s_acctbal numeric(15, 2), s_comment varchar(101));
    CREATE TABLE part (p_partkey int PRIMARY KEY, p_name varchar(55), p_mfgr char(25),
        p_brand char(10), p_type varchar(25), p_size int, p_container char(10),
        p_retailprice numeric(15, 2), p_comment varchar(23));
    CREATE TABLE partsupp (ps_partkey int, ps_suppkey int, ps_availqty int,
        ps_supplycost numeric(15, 2), ps_comment varchar(199),
        PRIMARY KEY (ps_partkey, ps_suppkey));
    CREATE TABLE customer (c_custkey int PRIMARY KEY, c_name varchar(25), c_address varchar(40),
        c_nationkey int, c_phone char(15), c_acctbal numeric(15, 2), c_mktsegment char(10),
        c_comment varchar(117));
    CREATE TABLE orders (o_orderkey bigint PRIMARY KEY, o_custkey int, o_orderstatus char(1),
        o_totalprice numeric(15, 2), o_orderdate date, o_orderpriority char(15), o_clerk char(15),
        o_shippriority int, o_comment varchar(79));
    CREATE TABLE lineitem (l_orderkey bigint, l_linenumber int, l_partkey int, l_suppkey int,
        l_quantity numeric(15, 2), l_extendedprice numeric(15, 2), l_discount numeric(15, 2),
        l_tax numeric(15, 2), l_returnflag char(1), l_linestatus char(1), l_shipdate date,
        l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10),
        l_comment varchar(44), PRIMARY KEY (l_orderkey, l_linenumber));
    CREATE INDEX ON lineitem (l_partkey);
"""

REGIONS = ["AMERICA", "ASIA", "EUROPE"]
NATIONS = [("BRAZIL", 0), ("CANADA", 0), ("INDIA", 1), ("JAPAN", 1), ("FRANCE", 2), ("GERMANY", 2)]
SUPPLIERS, PARTS, CUSTOMERS, ORDERS = 24, 80, 90, 500
SUPPLIERS_OF_A_PART = 3
COMMENTS = ["none", "by sea", "fragile", "paid early", "special handling requests",
            "Customer Complaints"]


class Database:
    """Fills the tables, and then changes them.  Each table has a method that makes up a row."""

    def __init__(self, db, seed):
        self.db = db
        self.random = Random(seed)
        self.next_order = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def cents(self, low, high):
        return Decimal(self.random.randint(low, high)) / 100

    def days(self, low, high):
        return timedelta(self.random.randint(low, high))

    def comment(self):
        return self.pick(*COMMENTS)

    def party(self, title, key):
        # Mostly in turn, so that no nation is left without suppliers.
        nation = self.pick(key, key, key, self.random.randrange(len(NATIONS))) % len(NATIONS)
        return (key, f"{title}#{key:09}", f"{self.random.randint(1, 99)} Dock Road", nation,
                f"{10 + nation}-555-{self.random.randrange(10000):04}", self.cents(-99999, 999999))

    def supplier(self, key):
        return *self.party("Supplier", key), self.comment()

    def customer(self, key):
        return (*self.party("Customer", key), self.pick("AUTOMOBILE", "BUILDING", "MACHINERY"),
                self.comment())

    def part(self, key):
        maker = self.random.randint(1, 3)
        return (key, " ".join(self.random.sample(["forest", "green", "ivory", "navy", "plum"], 2)),
                f"Manufacturer#{maker}", f"Brand#{maker}{maker + 1}",
                f"{self.pick('ECONOMY', 'MEDIUM', 'PROMO')} {self.pick('ANODIZED', 'POLISHED')}"
                f" {self.pick('BRASS', 'STEEL')}", self.pick(3, 5, 9, 15, 15, 23),
                f"{self.pick('SM', 'MED', 'LG')} {self.pick('BOX', 'PACK')}",
                self.cents(90000, 200000), "none")

    def supplier_of(self, part, choice):
        return (part + choice * 7) % SUPPLIERS

    def partsupp(self, part, supplier):
        # Few costs, so that several suppliers can share the lowest.
        return (part, supplier, self.random.randint(1, 200), 10 * self.random.randint(1, 6),
                self.comment())

    def orders(self, key):
        # A third of the customers never order.
        customer = self.random.randrange(CUSTOMERS * 2 // 3)
        return (key, customer, self.pick("F", "F", "O", "P"), self.cents(100000, 40000000),
                date(1994, 1, 1) + self.days(0, 1000), self.pick("1-URGENT", "2-HIGH", "5-LOW"),
                f"Clerk#{self.random.randrange(9):09}", 0, self.comment())

    def lineitem(self, order, number, ordered=None):
        ordered = ordered or date(1994, 1, 1) + self.days(0, 1000)
        part, quantity = self.random.randrange(PARTS), self.random.randint(1, 50)
        shipped = ordered + self.days(1, 120)
        return (order, number, part,
                self.supplier_of(part, self.random.randrange(SUPPLIERS_OF_A_PART)), quantity,
                quantity * self.cents(90000, 200000), self.cents(0, 10), self.cents(0, 8),
                self.pick("A", "N", "R"), self.pick("F", "O"), shipped, ordered + self.days(30, 90),
                shipped + self.days(1, 30), self.pick("DELIVER IN PERSON", "NONE"),
                self.pick("AIR", "AIR REG", "MAIL", "SHIP"), self.comment())

    def copy(self, table, new):
        with self.db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in new:
                copy.write_row(row)

    def add_orders(self, count):
        orders = [self.orders(self.next_order + i) for i in range(count)]
        self.next_order += count
        self.copy("orders", orders)
        self.copy("lineitem", [self.lineitem(key, number, ordered)
                               for key, _, _, _, ordered, *_ in orders
                               for number in range(self.random.randint(1, 7))])

    def create(self):
        self.db.execute(SCHEMA)
        self.copy("region", [(key, name, "none") for key, name in enumerate(REGIONS)])
        self.copy("nation", [(key, *nation, "none") for key, nation in enumerate(NATIONS)])
        self.copy("supplier", map(self.supplier, range(SUPPLIERS)))
        self.copy("customer", map(self.customer, range(CUSTOMERS)))
        self.copy("part", map(self.part, range(PARTS)))
        self.copy("partsupp", [self.partsupp(part, self.supplier_of(part, choice))
                               for part in range(PARTS) for choice in range(SUPPLIERS_OF_A_PART)])
        self.add_orders(ORDERS)
        self.db.execute("ANALYZE")

    def change_rows(self, table, key, count):
        """Update about half the columns of some rows; replace others in two transactions."""
        cursor = self.db.execute(f"SELECT * FROM {table} ORDER BY {', '.join(key)}")
        columns = [column.name for column in cursor.description]
        where = " AND ".join(f"{column} = %s" for column in key)
        keys = [row[:len(key)] for row in self.random.sample(cursor.fetchall(), count)]
        updated, replaced = keys[count // 3:], keys[:count // 3]
        make_row = getattr(self, table)
        with self.db.transaction():
            for values in updated:
                fresh = list(zip(columns, make_row(*values)))[len(key):]
                changes = dict(self.random.sample(fresh, (len(fresh) + 1) // 2))
                self.db.execute(f"UPDATE {table} SET {', '.join(f'{c} = %s' for c in changes)}"
                                f" WHERE {where}", [*changes.values(), *values])
            for values in replaced:
                self.db.execute(f"DELETE FROM {table} WHERE {where}", values)
        self.copy(table, [make_row(*values) for values in replaced])

    def change(self):
        """One round: several transactions, which between them touch every table."""
        with self.db.transaction():
            self.add_orders(30)
        gone = self.random.sample(range(self.next_order), 30)
        self.db.execute("DELETE FROM orders WHERE o_orderkey = ANY (%s)", [gone])
        self.db.execute("DELETE FROM lineitem WHERE l_orderkey = ANY (%s)", [gone[5:]])
        self.change_rows("lineitem", ["l_orderkey", "l_linenumber"], 60)
        self.change_rows("orders", ["o_orderkey"], 21)
        self.change_rows("partsupp", ["ps_partkey", "ps_suppkey"], 21)
        self.change_rows("customer", ["c_custkey"], 9)
        self.change_rows("part", ["p_partkey"], 6)
        self.change_rows("supplier", ["s_suppkey"], 3)
        # Two nations swap regions, and a region is away for one transaction.
        self.db.execute("""UPDATE nation SET n_regionkey = 1 - n_regionkey
                           WHERE n_name IN ('CANADA', 'JAPAN')""")
        region = self.random.randrange(len(REGIONS))
        self.db.execute("DELETE FROM region WHERE r_regionkey = %s", [region])
        self.copy("region", [(region, REGIONS[region], self.comment())])


REVENUE = "l_extendedprice * (1 - l_discount)"

# The arms of query 19.  Each repeats the join's equality, as in the benchmark.
AIR_FREIGHT = [
    f"""(p_partkey = l_partkey AND p_brand = '{brand}'
         AND p_container IN ('{size} CASE', '{size} BOX', '{size} PACK', '{size} PKG')
         AND l_quantity >= {quantity} AND l_quantity <= {quantity} + 10
         AND p_size BETWEEN 1 AND {largest}
         AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON')"""
    for brand, size, quantity, largest in [
        ("Brand#12", "SM", 1, 5), ("Brand#23", "MED", 10, 10), ("Brand#34", "LG", 20, 15)]]

QUERIES = {
    1: f"""
        SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty,
               sum(l_extendedprice) AS sum_base_price, sum({REVENUE}) AS sum_disc_price,
               sum({REVENUE} * (1 + l_tax)) AS sum_charge, avg(l_quantity) AS avg_qty,
               avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc,
               count(*) AS count_order
        FROM lineitem WHERE l_shipdate <= date '1996-12-01' - interval '90 days'
        GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus""",
    2: """
        SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
        FROM part, supplier, partsupp, nation, region
        WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND s_nationkey = n_nationkey
          AND n_regionkey = r_regionkey AND r_name = 'EUROPE'
          AND p_size = 15 AND p_type LIKE '%BRASS'
          AND ps_supplycost = (
              SELECT min(ps_supplycost) FROM partsupp, supplier, nation, region
              WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey
                AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'EUROPE')
        ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 5""",
    3: f"""
        SELECT l_orderkey, sum({REVENUE}) AS revenue, o_orderdate, o_shippriority
        FROM customer, orders, lineitem
        WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_mktsegment = 'BUILDING'
          AND o_orderdate < date '1995-03-15' AND l_shipdate > date '1995-03-15'
        GROUP BY l_orderkey, o_orderdate, o_shippriority
        ORDER BY revenue DESC, o_orderdate, l_orderkey LIMIT 10""",
    4: """
        SELECT o_orderpriority, count(*) AS order_count FROM orders
        WHERE o_orderdate >= date '1994-07-01'
          AND o_orderdate < date '1994-07-01' + interval '3 months'
          AND EXISTS (SELECT * FROM lineitem
                      WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
        GROUP BY o_orderpriority ORDER BY o_orderpriority""",
    5: f"""
        SELECT n_name, sum({REVENUE}) AS revenue
        FROM customer, orders, lineitem, supplier, nation, region
        WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
          AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey
          AND n_regionkey = r_regionkey AND r_name = 'ASIA' AND o_orderdate >= date '1994-01-01'
          AND o_orderdate < date '1994-01-01' + interval '1 year'
        GROUP BY n_name ORDER BY revenue DESC""",
    6: """
        SELECT sum(l_extendedprice * l_discount) AS revenue FROM lineitem
        WHERE l_shipdate >= date '1994-01-01' AND l_shipdate < date '1994-01-01' + interval '1 year'
          AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24""",
    7: f"""
        SELECT supp_nation, cust_nation, l_year, sum(volume) AS revenue
        FROM (SELECT n1.n_name AS supp_nation, n2.n_name AS cust_nation,
                     extract(year FROM l_shipdate) AS l_year, {REVENUE} AS volume
              FROM supplier, lineitem, orders, customer, nation n1, nation n2
              WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
                AND s_nationkey = n1.n_nationkey AND c_nationkey = n2.n_nationkey
                AND (n1.n_name = 'FRANCE' AND n2.n_name = 'GERMANY'
                     OR n1.n_name = 'GERMANY' AND n2.n_name = 'FRANCE')
                AND l_shipdate BETWEEN date '1995-01-01' AND date '1996-12-31') AS shipping
        GROUP BY supp_nation, cust_nation, l_year ORDER BY supp_nation, cust_nation, l_year""",
    8: f"""
        SELECT o_year,
               sum(CASE WHEN nation = 'BRAZIL' THEN volume ELSE 0 END) / sum(volume) AS mkt_share
        FROM (SELECT extract(year FROM o_orderdate) AS o_year, {REVENUE} AS volume,
                     n2.n_name AS nation
              FROM part, supplier, lineitem, orders, customer, nation n1, nation n2, region
              WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey
                AND o_custkey = c_custkey AND c_nationkey = n1.n_nationkey
                AND n1.n_regionkey = r_regionkey AND s_nationkey = n2.n_nationkey
                AND r_name = 'AMERICA' AND p_type = 'ECONOMY ANODIZED STEEL'
                AND o_orderdate BETWEEN date '1995-01-01' AND date '1996-12-31') AS all_nations
        GROUP BY o_year ORDER BY o_year""",
    9: f"""
        SELECT nation, o_year, sum(amount) AS sum_profit
        FROM (SELECT n_name AS nation, extract(year FROM o_orderdate) AS o_year,
                     {REVENUE} - ps_supplycost * l_quantity AS amount
              FROM part, supplier, lineitem, partsupp, orders, nation
              WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey
                AND p_partkey = l_partkey AND o_orderkey = l_orderkey
                AND s_nationkey = n_nationkey AND p_name LIKE '%green%') AS profit
        GROUP BY nation, o_year ORDER BY nation, o_year DESC""",
    10: f"""
        SELECT c_custkey, c_name, sum({REVENUE}) AS revenue, c_acctbal, n_name, c_address,
               c_phone, c_comment
        FROM customer, orders, lineitem, nation
        WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_nationkey = n_nationkey
          AND l_returnflag = 'R' AND o_orderdate >= date '1994-10-01'
          AND o_orderdate < date '1994-10-01' + interval '3 months'
        GROUP BY c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment
        ORDER BY revenue DESC, c_custkey LIMIT 20""",
    11: """
        SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS value
        FROM partsupp, supplier, nation
        WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY'
        GROUP BY ps_partkey
        HAVING sum(ps_supplycost * ps_availqty) > (
            SELECT sum(ps_supplycost * ps_availqty) * 0.02 FROM partsupp, supplier, nation
            WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY')
        ORDER BY value DESC""",
    12: """
        SELECT l_shipmode,
               sum(CASE WHEN o_orderpriority = '1-URGENT' OR o_orderpriority = '2-HIGH'
                        THEN 1 ELSE 0 END) AS high_line_count,
               sum(CASE WHEN o_orderpriority <> '1-URGENT' AND o_orderpriority <> '2-HIGH'
                        THEN 1 ELSE 0 END) AS low_line_count
        FROM orders, lineitem
        WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP')
          AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
          AND l_receiptdate >= date '1994-01-01'
          AND l_receiptdate < date '1994-01-01' + interval '1 year'
        GROUP BY l_shipmode ORDER BY l_shipmode""",
    13: """
        SELECT c_count, count(*) AS custdist
        FROM (SELECT c_custkey, count(o_orderkey)
              FROM customer LEFT JOIN orders
                ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
              GROUP BY c_custkey) AS c_orders (c_custkey, c_count)
        GROUP BY c_count ORDER BY custdist DESC, c_count DESC""",
    14: f"""
        SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN {REVENUE} ELSE 0 END)
               / sum({REVENUE}) AS promo_revenue
        FROM lineitem, part
        WHERE l_partkey = p_partkey AND l_shipdate >= date '1995-09-01'
          AND l_shipdate < date '1995-09-01' + interval '1 month'""",
    15: f"""
        WITH revenue (supplier_no, total_revenue) AS (
            SELECT l_suppkey, sum({REVENUE}) FROM lineitem
            WHERE l_shipdate >= date '1996-01-01'
              AND l_shipdate < date '1996-01-01' + interval '3 months'
            GROUP BY l_suppkey)
        SELECT s_suppkey, s_name, s_address, s_phone, total_revenue FROM supplier, revenue
        WHERE s_suppkey = supplier_no AND total_revenue = (SELECT max(total_revenue) FROM revenue)
        ORDER BY s_suppkey""",
    16: """
        SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS supplier_cnt
        FROM partsupp, part
        WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#34'
          AND p_type NOT LIKE 'MEDIUM POLISHED%' AND p_size IN (3, 9, 14, 15, 19, 23, 36, 45)
          AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier
                                 WHERE s_comment LIKE '%Customer%Complaints%')
        GROUP BY p_brand, p_type, p_size ORDER BY supplier_cnt DESC, p_brand, p_type, p_size""",
    17: """
        SELECT sum(l_extendedprice) / 7.0 AS avg_yearly FROM lineitem, part
        WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
          AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem
                            WHERE l_partkey = p_partkey)""",
    18: """
        SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
        FROM customer, orders, lineitem
        WHERE c_custkey = o_custkey AND o_orderkey = l_orderkey
          AND o_orderkey IN (SELECT l_orderkey FROM lineitem
                             GROUP BY l_orderkey HAVING sum(l_quantity) > 190)
        GROUP BY c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice
        ORDER BY o_totalprice DESC, o_orderdate, o_orderkey LIMIT 15""",
    19: f"SELECT sum({REVENUE}) AS revenue FROM lineitem, part WHERE {' OR '.join(AIR_FREIGHT)}",
    20: """
        SELECT s_name, s_address FROM supplier, nation
        WHERE s_nationkey = n_nationkey AND n_name = 'CANADA' AND s_suppkey IN (
            SELECT ps_suppkey FROM partsupp
            WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
              AND ps_availqty > (
                  SELECT 0.5 * sum(l_quantity) FROM lineitem
                  WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey
                    AND l_shipdate >= date '1994-01-01'
                    AND l_shipdate < date '1994-01-01' + interval '1 year'))
        ORDER BY s_name""",
    21: """
        SELECT s_name, count(*) AS numwait FROM supplier, lineitem l1, orders, nation
        WHERE s_suppkey = l1.l_suppkey AND o_orderkey = l1.l_orderkey AND o_orderstatus = 'F'
          AND s_nationkey = n_nationkey AND n_name = 'INDIA' AND l1.l_receiptdate > l1.l_commitdate
          AND EXISTS (SELECT * FROM lineitem l2
                      WHERE l2.l_orderkey = l1.l_orderkey AND l2.l_suppkey <> l1.l_suppkey)
          AND NOT EXISTS (SELECT * FROM lineitem l3
                          WHERE l3.l_orderkey = l1.l_orderkey AND l3.l_suppkey <> l1.l_suppkey
                            AND l3.l_receiptdate > l3.l_commitdate)
        GROUP BY s_name ORDER BY numwait DESC, s_name LIMIT 2""",
    22: """
        SELECT cntrycode, count(*) AS numcust, sum(c_acctbal) AS totacctbal
        FROM (SELECT substring(c_phone FROM 1 FOR 2) AS cntrycode, c_acctbal FROM customer
              WHERE substring(c_phone FROM 1 FOR 2) IN ('10', '11', '13', '15')
                AND c_acctbal > (
                    SELECT avg(c_acctbal) FROM customer WHERE c_acctbal > 0.00
                      AND substring(c_phone FROM 1 FOR 2) IN ('10', '11', '13', '15'))
                AND NOT EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey)) AS custsale
        GROUP BY cntrycode ORDER BY cntrycode""",
}
