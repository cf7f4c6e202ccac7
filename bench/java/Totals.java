import java.util.Set;
import java.util.concurrent.atomic.LongAdder;

import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;

/**
 * A sink for upserts of (key, count, amount, ...), which keeps the totals of the latest rows.  Keys
 * are dense, so that a row costs one access to an array.  Each key comes from one thread only.
 */
public class Totals implements DynamicTableSinkFactory {
    static final LongAdder COUNT = new LongAdder();
    static final LongAdder AMOUNT = new LongAdder();
    private static long[] latest;

    static void reset(int keys) {
        latest = new long[2 * keys];
        COUNT.reset();
        AMOUNT.reset();
    }

    public String factoryIdentifier() {
        return "totals";
    }

    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of();
    }

    public DynamicTableSink createDynamicTableSink(Context context) {
        return new Table();
    }

    static class Table implements DynamicTableSink {
        public ChangelogMode getChangelogMode(ChangelogMode requested) {
            return ChangelogMode.upsert();
        }

        public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
            return SinkV2Provider.of(new Writer());
        }

        public DynamicTableSink copy() {
            return this;
        }

        public String asSummaryString() {
            return "totals";
        }
    }

    static class Writer implements Sink<RowData>, SinkWriter<RowData> {
        public SinkWriter<RowData> createWriter(WriterInitContext context) {
            return this;
        }

        public void write(RowData row, SinkWriter.Context context) {
            int at = 2 * (int) row.getLong(0);

            AMOUNT.add(row.getLong(2) - latest[at + 1]);
            COUNT.add(row.getLong(1) - latest[at]);
            latest[at] = row.getLong(1);
            latest[at + 1] = row.getLong(2);
        }

        public void flush(boolean atEnd) {}

        public void close() {}
    }
}
