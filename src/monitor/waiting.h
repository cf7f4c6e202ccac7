/*
 * waiting.h
 *	  Saying which stream's clock holds a view's output back.
 */
#ifndef STREAM_MONITOR_WAITING_H
#define STREAM_MONITOR_WAITING_H

#include "view/progress.h"

extern const StreamDef *waiting_for_stream(const ViewPlan *plan, const Progress *progress,
										   TimestampTz *at);
extern const char *waiting_for_clock(const ViewPlan *plan, const Progress *progress);

#endif
