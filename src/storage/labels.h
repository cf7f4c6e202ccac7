/*
 * labels.h
 *	  The names under which the values of enums are stored.
 */
#ifndef STREAM_STORAGE_LABELS_H
#define STREAM_STORAGE_LABELS_H

extern void labels_init(void);
extern void labels_follow_rename(Oid type, const char *old_label, const char *new_label);
extern void labels_follow_add(Oid type, const char *label);
extern void labels_forget(Oid type);

#endif
