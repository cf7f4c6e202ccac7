/*
 * status.h
 *	  What users are told about continuous triggers.
 */
#ifndef STREAM_TRIGGER_STATUS_H
#define STREAM_TRIGGER_STATUS_H

extern void trigger_warn_of_stopped(void);
extern char *trigger_first_obstacle(void);

#endif
