import { Connection } from '../../src/store/sqlite/connection.js';

function connect(path) {
  const connection = new Connection(path);
  connection.attach();
  return connection;
}

/** Runs a statement on a store's file behind the library's back, and gives its rows. */
export function withSqlite(path, sql) {
  const connection = connect(path);
  try {
    return connection.query(sql).rows;
  } finally {
    connection.close();
  }
}

/** Holds the write lock until the function it returns is called. */
export function lockStore(path) {
  const connection = connect(path);
  try {
    connection.execute('BEGIN EXCLUSIVE');
  } catch (error) {
    connection.close();
    throw error;
  }
  return () => {
    connection.execute('ROLLBACK');
    connection.close();
  };
}
