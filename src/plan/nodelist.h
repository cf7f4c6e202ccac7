/*
 * nodelist.h
 *	  Every kind of node: its NodeKind, its NodeType, and the constructor of its operator.
 *
 * There is no include guard: each user defines NODE_TYPE to take what it needs.  The
 * order does not matter, since no NodeKind is stored.
 */
NODE_TYPE(NODE_WINDOW, window_node_type, any_window_create)
NODE_TYPE(NODE_TABLE, table_node_type, table_input_create)
NODE_TYPE(NODE_PROJECT, project_node_type, project_create)
NODE_TYPE(NODE_LOOKUP, lookup_node_type, lookup_create)
NODE_TYPE(NODE_JOIN, join_node_type, join_create)
NODE_TYPE(NODE_SEMIJOIN, join_node_type, semijoin_create)
NODE_TYPE(NODE_UNION, union_node_type, union_create)
NODE_TYPE(NODE_SETOP, setop_node_type, setop_create)
NODE_TYPE(NODE_EXPAND, expand_node_type, expand_create)
NODE_TYPE(NODE_AGGREGATE, aggregate_node_type, aggregate_create)
NODE_TYPE(NODE_SESSIONS, sessions_node_type, sessions_create)
NODE_TYPE(NODE_TOP, top_node_type, top_create)
NODE_TYPE(NODE_ORDER, order_node_type, order_create)
NODE_TYPE(NODE_OVER, over_node_type, over_create)
NODE_TYPE(NODE_OVER_REVISING, over_revising_node_type, over_revising_create)
NODE_TYPE(NODE_PARTITIONS, partitions_node_type, partitions_create)
NODE_TYPE(NODE_INTERVAL, interval_node_type, interval_create)
NODE_TYPE(NODE_ASOF, asof_node_type, asof_create)
NODE_TYPE(NODE_ASOF_REVISING, asof_revising_node_type, asof_revising_create)
NODE_TYPE(NODE_PATTERN, pattern_node_type, pattern_create)
NODE_TYPE(NODE_TEMPORAL, temporal_node_type, temporal_create)
NODE_TYPE(NODE_AGING, aging_node_type, temporal_create)
NODE_TYPE(NODE_PERIOD, period_node_type, period_create)
NODE_TYPE(NODE_WALL_PERIOD, wall_period_node_type, period_create)
NODE_TYPE(NODE_PERIODIC, periodic_node_type, periodic_create)
NODE_TYPE(NODE_REEVALUATE, reevaluate_node_type, reevaluate_create)
NODE_TYPE(NODE_BARRIER, barrier_node_type, consolidate_create)
NODE_TYPE(NODE_CONSOLIDATE, consolidate_node_type, consolidate_create)
NODE_TYPE(NODE_CONTENTS, contents_node_type, contents_create)
NODE_TYPE(NODE_OUTPUT, output_node_type, output_create)
