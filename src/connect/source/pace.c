/*
 * pace.c
 *	  Holding a source back for the max_lag of its stream.
 *
 * A source could commit a whole topic in the time that the first lag takes to show.  So it takes a
 * ration of messages, and gets the next once the readers have caught up or a part of max_lag has
 * passed.  Rations begin small, double while the readers keep up, and halve when they do not.
 *
 * The source never waits within a transaction, as other producers do, since that would hold up
 * ALTER and DROP.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "connect/source/pace.h"
#include "ingest/admit.h"
#include "ingest/backlog.h"

#define FIRST_RATION 64
#define LARGEST_RATION (1024 * 1024)
#define RATIONS_PER_MAX_LAG 4

static void
grant(Pace *self, int64 lag, int64 max_lag)
{
	TimestampTz now = GetCurrentTimestamp();

	if (lag > 0 && now >= self->granted_at &&
		now < self->granted_at + max_lag / RATIONS_PER_MAX_LAG)
		return;
	if (self->ration == 0)
		self->ration = FIRST_RATION;
	else if (lag < max_lag / RATIONS_PER_MAX_LAG)
		self->ration = Min(self->ration * 2, LARGEST_RATION);
	else if (lag > max_lag / 2)
		self->ration = Max(self->ration / 2, 1);
	self->left = self->ration;
	self->granted_at = now;
}

int64
pace_allow(Pace *self, const StreamDef *stream)
{
	int64 lag;

	if (stream == NULL || stream->options.max_lag == 0 || stream->options.overload == OVERLOAD_SHED)
	{
		*self = (Pace){0};
		return PG_INT64_MAX;
	}
	if ((lag = backlog_read(stream).lag) > stream->options.max_lag)
		return 0;
	if (self->left <= 0)
		grant(self, lag, stream->options.max_lag);

	/* A transaction that has been let in is left to finish, whatever the lag does meanwhile. */
	if (self->left > 0)
		admit_begin(stream);
	return Max(self->left, 0);
}
