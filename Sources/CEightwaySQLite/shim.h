#include <sqlite3.h>

// Swift cannot call a function with a variable number of arguments.
static inline int eightway_sqlite_close_untouched(sqlite3 *db) {
  sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, (int *)0);
  return sqlite3_close_v2(db);
}
