"""Prints what Alembic would change after segid_attach, and the IDs of new rows."""

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    item: Mapped[str]


engine = create_engine("postgresql+psycopg://")
Base.metadata.create_all(engine)
with Session(engine) as session:
    session.execute(text("SELECT segid_attach()"))
    options = {"compare_type": True, "compare_server_default": True}
    print(compare_metadata(MigrationContext.configure(session.connection(), opts=options), Base.metadata))
    orders = [Order(item=item) for item in ("tea", "rice", "salt")]
    session.add_all(orders)
    session.commit()
    print(*(order.id for order in orders))
