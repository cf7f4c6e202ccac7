/*
 * bytes.c
 *	  The envelope around every stored bytea, and checksums.
 */
#include "postgres.h"

#include "fmgr.h"
#include "mb/pg_wchar.h"

#include "codec/bytes.h"
#include "compat.h"

void
bytes_corrupt(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("stored stream data is corrupt"));
}

pg_crc32c
bytes_checksum(const char *data, Size size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, data, size);
	FIN_CRC32C(crc);
	return crc;
}

/* Start a bytea in an initialized buffer, discarding what it held. */
void
bytes_begin_version(StringInfo out, int version)
{
	char *header;

	resetStringInfo(out);
	header = bytes_extend(out, VARHDRSZ + BYTES_HEADER_SIZE) + VARHDRSZ;
	header[0] = (char) version;
	header[1] = (char) GetDatabaseEncoding();
}

Datum
bytes_finish(StringInfo out)
{
	SET_VARSIZE(out->data, out->len);
	return PointerGetDatum(out->data);
}

/*
 * Read a stored bytea of any version up to *version, and set that to its own.  It is copied only if
 * it has to be detoasted.
 */
ByteReader
bytes_open_version(Datum stored, int *version)
{
	bytea *data = DatumGetByteaPP(stored);
	ByteReader in = {VARDATA_ANY(data), VARDATA_ANY(data) + VARSIZE_ANY_EXHDR(data)};
	const uint8 *header = (const uint8 *) bytes_take(&in, BYTES_HEADER_SIZE);

	if (header[0] < 1 || header[0] > *version)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stored stream data has unknown format version %d", header[0]),
				errhint("Install the version of the extension that wrote it, or a later one."));
	if (header[1] != GetDatabaseEncoding())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stored stream data has encoding \"%s\", but the database has \"%s\"",
					   pg_encoding_to_char(header[1]), GetDatabaseEncodingName()),
				errhint("Restore the dump into a database with the original encoding."));
	*version = header[0];
	return in;
}
