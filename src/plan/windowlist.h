/*
 * windowlist.h
 *	  Every kind of window: its WindowKind, its WindowType, and the constructor of its operator.
 *
 * There is no include guard, as in nodelist.h.  A TUMBLE is a HOP whose slide is its size.
 */
WINDOW_TYPE(WINDOW_NONE, no_window_type, unwindowed_create)
WINDOW_TYPE(WINDOW_UNBOUNDED, unbounded_window_type, range_window_create)
WINDOW_TYPE(WINDOW_NOW, now_window_type, now_window_create)
WINDOW_TYPE(WINDOW_RANGE, range_window_type, range_window_create)
WINDOW_TYPE(WINDOW_ROWS, rows_window_type, rows_window_create)
WINDOW_TYPE(WINDOW_PARTITION, partition_window_type, partition_window_create)
WINDOW_TYPE(WINDOW_HOP, hop_window_type, hop_window_create)
WINDOW_TYPE(WINDOW_SESSION, session_window_type, session_window_create)
