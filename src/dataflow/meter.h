/*
 * meter.h
 *	  Measuring the processor time of a view and of its operators.
 */
#ifndef STREAM_DATAFLOW_METER_H
#define STREAM_DATAFLOW_METER_H

#include <signal.h>

#include "dataflow/operator.h"

/* The samples that have been taken, and charged to nothing yet */
extern volatile sig_atomic_t meter_samples;

extern void meter_init(void);
extern void meter_start(void);
extern void meter_stop(Dataflow *dataflow);
extern void meter_charge(Dataflow *dataflow, int64 *samples);
extern NodeUsage meter_collect(Operator *op);
extern void meter_divide(Dataflow *share);
extern void meter_report(Dataflow *dataflow);
extern uint32 meter_shape(const ViewPlan *plan);

/* Charge the samples since the last call to an operator's count, or to Meter.samples. */
static inline void
meter_poll(Dataflow *dataflow, int64 *samples)
{
	if (unlikely(meter_samples != 0))
		meter_charge(dataflow, samples);
}

#endif
