/*
 * invalidate.h
 *	  Telling the library's caches that a relation has changed.
 */
#ifndef STREAM_SUPPORT_INVALIDATE_H
#define STREAM_SUPPORT_INVALIDATE_H

/*
 * InvalidOid stands for every relation.  A listener may be called outside a
 * transaction, so it must neither read the catalogs nor raise an error.
 */
typedef void (*RelationListener)(Oid relid);

extern void invalidate_init(void);
extern void invalidate_listen(RelationListener listener);

#endif
