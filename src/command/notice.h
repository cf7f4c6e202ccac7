/*
 * notice.h
 *	  Telling the author of a valid query what they may not expect of it.
 */
#ifndef STREAM_COMMAND_NOTICE_H
#define STREAM_COMMAND_NOTICE_H

#include "plan/plan.h"

extern void notice_plan(const ViewPlan *plan);

#endif
