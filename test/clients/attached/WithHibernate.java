// Prints what JDBC and Hibernate make of attached columns.

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.HashMap;
import org.hibernate.Session;
import org.hibernate.cfg.Configuration;

public class WithHibernate {
    private static final String MAPPING = """
        <?xml version="1.0"?>
        <!DOCTYPE hibernate-mapping PUBLIC "-//Hibernate/Hibernate Mapping DTD 3.0//EN"
            "http://www.hibernate.org/dtd/hibernate-mapping-3.0.dtd">
        <hibernate-mapping default-lazy="false">
          <class entity-name="Pooled" table="pooled">
            <id name="id" type="long">
              <generator class="org.hibernate.id.enhanced.SequenceStyleGenerator">
                <param name="sequence_name">pooled_id_seq</param>
                <param name="increment_size">50</param>
                <param name="optimizer">pooled</param>
              </generator>
            </id>
          </class>
          <class entity-name="PooledLo" table="pooled_lo">
            <id name="id" type="long">
              <generator class="org.hibernate.id.enhanced.SequenceStyleGenerator">
                <param name="sequence_name">pooled_lo_id_seq</param>
                <param name="increment_size">50</param>
                <param name="optimizer">pooled-lo</param>
              </generator>
            </id>
          </class>
          <class entity-name="Order" table="orders">
            <id name="id" type="long"><generator class="identity"/></id>
            <property name="item" type="text"/>
          </class>
        </hibernate-mapping>""";

    private static void print(ResultSet rows, String column) throws Exception {
        rows.next();
        System.out.println(rows.getString(column));
    }

    public static void main(String[] arguments) throws Exception {
        Connection connection = DriverManager.getConnection(arguments[0]);
        Statement statement = connection.createStatement();

        print(connection.getMetaData().getColumns(null, "public", "orders", "id"), "IS_AUTOINCREMENT");
        statement.executeUpdate("INSERT INTO orders (item) VALUES ('tea')", Statement.RETURN_GENERATED_KEYS);
        print(statement.getGeneratedKeys(), "id");

        Session session = new Configuration().addXML(MAPPING)
            .setProperty("hibernate.connection.url", arguments[0])
            .setProperty("hibernate.default_entity_mode", "dynamic-map")
            .setProperty("hibernate.hbm2ddl.auto", "validate")
            .buildSessionFactory().openSession();
        session.beginTransaction();
        System.out.println(session.save("Order", new HashMap<String, Object>()));
        // Hibernate 3's "pooled" also uses the value before its own, so only "pooled-lo" can share a sequence.
        for (int i = 0; i < 300; i++) {
            session.save("Pooled", new HashMap<String, Object>());
            session.save("PooledLo", new HashMap<String, Object>());
            statement.execute("INSERT INTO pooled_lo DEFAULT VALUES");
        }
        session.getTransaction().commit();
        statement.execute("INSERT INTO pooled DEFAULT VALUES");
        print(statement.executeQuery("SELECT count(*) FROM pooled"), "count");
        print(statement.executeQuery("SELECT count(*) FROM pooled_lo"), "count");
    }
}
