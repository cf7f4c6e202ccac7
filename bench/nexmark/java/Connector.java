import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;

import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.types.RowKind;

/**
 * What Flink's own connectors lack.  As a sink this discards changes, like "blackhole", but counts
 * the rows that they would leave.  As a source it looks keys up in a file held in memory.
 */
public class Connector implements DynamicTableSinkFactory, DynamicTableSourceFactory {
    static final LongAdder ROWS = new LongAdder();
    static final ConfigOption<String> PATH = ConfigOptions.key("path").stringType().noDefaultValue();

    public String factoryIdentifier() {
        return "nexmark";
    }

    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of(PATH);
    }

    public DynamicTableSink createDynamicTableSink(Context context) {
        return new CountingTable();
    }

    public DynamicTableSource createDynamicTableSource(Context context) {
        return new SideTable(context.getCatalogTable().getOptions().get(PATH.key()));
    }

    static class CountingTable implements DynamicTableSink {
        public ChangelogMode getChangelogMode(ChangelogMode requested) {
            ChangelogMode.Builder mode = ChangelogMode.newBuilder();
            for (RowKind kind : requested.getContainedKinds())
                if (kind != RowKind.UPDATE_BEFORE)
                    mode.addContainedKind(kind);
            return mode.build();
        }

        public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
            return SinkV2Provider.of(new Counter());
        }

        public DynamicTableSink copy() {
            return this;
        }

        public String asSummaryString() {
            return "count";
        }
    }

    static class Counter implements Sink<RowData>, SinkWriter<RowData> {
        private long rows;

        public SinkWriter<RowData> createWriter(WriterInitContext context) {
            return new Counter();
        }

        public void write(RowData row, SinkWriter.Context context) {
            rows += row.getRowKind() == RowKind.INSERT ? 1 : row.getRowKind() == RowKind.DELETE ? -1 : 0;
        }

        public void flush(boolean atEnd) {
            ROWS.add(rows);
            rows = 0;
        }

        public void close() {}
    }

    record SideTable(String path) implements LookupTableSource {
        public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
            return LookupFunctionProvider.of(new SideLookup(path));
        }

        public DynamicTableSource copy() {
            return this;
        }

        public String asSummaryString() {
            return path;
        }
    }

    public static class SideLookup extends LookupFunction {
        private final String path;
        private final Map<Long, List<RowData>> rows = new HashMap<>();

        SideLookup(String path) {
            this.path = path;
        }

        public void open(FunctionContext context) throws IOException {
            for (String line : Files.readAllLines(Path.of(path))) {
                String[] fields = line.split(",");
                Long key = Long.valueOf(fields[0]);
                rows.put(key, List.of(GenericRowData.of(key, StringData.fromString(fields[1]))));
            }
        }

        public Collection<RowData> lookup(RowData key) {
            return rows.getOrDefault(key.getLong(0), List.of());
        }
    }
}
