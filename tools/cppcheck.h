/*
 * cppcheck.h
 *	  What cppcheck must know of PostgreSQL's macros, whose headers it is not given.
 */
#define PG_VERSION_NUM 150000
#define INT64_FORMAT "%ld"
#define FLEXIBLE_ARRAY_MEMBER 1
#define PG_FUNCTION_ARGS FunctionCallInfo fcinfo
#define PGDLLEXPORT
#define pg_attribute_noreturn() __attribute__((noreturn))
#define pg_attribute_aligned(alignment)
#define pg_attribute_always_inline inline
#define unconstify(type, value) ((type) (value))
#define likely(condition) (condition)
#define unlikely(condition) (condition)
#define foreach(cell, list) for (cell = list_head(list); cell != NULL; cell = lnext(list, cell))
#define for_each_from(cell, list, first) foreach (cell, list)
#define dlist_foreach(iter, list) for (iter.cur = (list)->head.next; iter.cur != &(list)->head; iter.cur = iter.cur->next)
#define dlist_foreach_modify(iter, list) dlist_foreach(iter, list)
#define ERROR 1
#define WARNING 0
#define NOTICE 0
#define LOG 0
#define ereport(level, ...) do { report(__VA_ARGS__); if (level) abort(); } while (0)
#define elog(level, ...) ereport(level, __VA_ARGS__)
