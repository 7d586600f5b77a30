import java.sql.*;
import java.util.*;

/** Does what a JDBC sink does: reads a table's metadata, then upserts in a batch. Arguments: URL, user, table. */
public class Sink {
    public static void main(String[] args) throws SQLException {
        try (Connection conn = DriverManager.getConnection(args[0], args[1], System.getenv("MYSQL_PWD"))) {
            DatabaseMetaData meta = conn.getMetaData();
            String catalog = conn.getCatalog(), table = args[2];
            print("catalogs", meta.getCatalogs(), "TABLE_CAT");
            print("tables", meta.getTables(catalog, null, "%", new String[] {"TABLE", "VIEW"}), "TABLE_CAT", "TABLE_NAME");
            print("table", meta.getTables(null, null, table, null), "TABLE_CAT", "TABLE_NAME");
            print("keys", meta.getPrimaryKeys(catalog, null, table), "COLUMN_NAME", "TABLE_NAME", "KEY_SEQ");
            print("parents", meta.getImportedKeys(catalog, null, table), "FK_NAME", "PKTABLE_CAT", "PKTABLE_NAME");
            print("indexes", meta.getIndexInfo(catalog, null, table, false, true), "INDEX_NAME", "TABLE_NAME");
            List<String> columns = print("columns", meta.getColumns(catalog, null, table, null), "COLUMN_NAME", "TABLE_NAME", "TYPE_NAME");
            upsert(conn, table, columns);
            edit(conn, table);
        }
    }

    static void upsert(Connection conn, String table, List<String> columns) throws SQLException {
        List<String> updates = new ArrayList<>();
        for (String column : columns) updates.add(column + " = VALUES(" + column + ")");
        conn.setAutoCommit(false);
        try (PreparedStatement insert = conn.prepareStatement("INSERT INTO `" + table + "` (" + String.join(", ", columns)
                + ") VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE " + String.join(", ", updates))) {
            for (int id = 2; id <= 50; id++) {
                insert.setInt(1, id);
                insert.setInt(2, 1 + id % 3);
                insert.setString(3, "upsert " + id);
                insert.addBatch();
            }
            insert.executeBatch();
        }
        conn.commit();
        conn.setAutoCommit(true);
    }

    /** The driver writes the UPDATE for an updatable result from its column definitions. */
    static void edit(Connection conn, String table) throws SQLException {
        try (Statement select = conn.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE);
                ResultSet rows = select.executeQuery("SELECT * FROM `" + table + "` WHERE id = 1")) {
            rows.next();
            rows.updateString("note", "edited in " + rows.getMetaData().getCatalogName(1) + "." + rows.getMetaData().getTableName(1));
            rows.updateRow();
        }
    }

    /** Prints some columns of each row, and returns the first of them. */
    static List<String> print(String title, ResultSet rows, String... columns) throws SQLException {
        List<String> firsts = new ArrayList<>();
        while (rows.next()) {
            firsts.add(rows.getString(columns[0]));
            StringBuilder line = new StringBuilder(title + ":");
            for (String column : columns) line.append(' ').append(rows.getString(column));
            System.out.println(line);
        }
        return firsts;
    }
}
