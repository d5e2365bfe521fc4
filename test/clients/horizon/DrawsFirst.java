// Saves rows with Hibernate's sequence generator, which draws each ID before it stores the row.

import java.util.HashMap;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

public class DrawsFirst {
    private static final String MAPPING = """
        <?xml version="1.0"?>
        <!DOCTYPE hibernate-mapping PUBLIC "-//Hibernate/Hibernate Mapping DTD 3.0//EN"
            "http://www.hibernate.org/dtd/hibernate-mapping-3.0.dtd">
        <hibernate-mapping default-lazy="false">
          <class entity-name="Event" table="events">
            <id name="id" type="long">
              <generator class="sequence"><param name="sequence">events_id_seq</param></generator>
            </id>
          </class>
        </hibernate-mapping>""";

    public static void main(String[] arguments) throws Exception {
        SessionFactory factory = new Configuration().addXML(MAPPING)
            .setProperty("hibernate.connection.url", arguments[0])
            .setProperty("hibernate.default_entity_mode", "dynamic-map")
            .buildSessionFactory();

        // The session that draws first stores last.
        for (int i = 0; i < 50; i++) {
            Session slow = factory.openSession();
            Session fast = factory.openSession();

            slow.beginTransaction();
            slow.save("Event", new HashMap<String, Object>());
            fast.beginTransaction();
            fast.save("Event", new HashMap<String, Object>());
            fast.getTransaction().commit();
            Thread.sleep(10);
            slow.getTransaction().commit();
            fast.close();
            slow.close();
        }
    }
}
