"""An application's own tests, with nothing in them for segid."""

from django.db import connection
from django.test import TestCase, TransactionTestCase

from store.models import Order


class FixtureTest(TestCase):
    fixtures = ["orders"]

    def test_a_new_order_follows_the_fixture(self):
        self.assertEqual(Order.objects.create(item="tea").id, 5000000001)


class ResetTest(TransactionTestCase):
    reset_sequences = True

    def test_bulk(self):
        orders = Order.objects.bulk_create(Order(item="tea") for _ in range(100))
        self.assertEqual([order.id for order in orders], list(range(1, 101)))

    def test_single(self):
        self.assertEqual(Order.objects.create(item="tea").id, 1)
        with connection.cursor() as cursor:
            cursor.execute("SELECT segid_currval('store_order_id_seq')")
            self.assertEqual(cursor.fetchone(), (1,))
