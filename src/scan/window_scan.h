/*
 * window_scan.h
 *	  The StreamWindow custom scan.
 */
#ifndef STREAM_SCAN_WINDOW_SCAN_H
#define STREAM_SCAN_WINDOW_SCAN_H

extern void window_scan_init(void);

#endif
