import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

import com.sun.management.OperatingSystemMXBean;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Runs jobs one after another in one JVM, so that it stays warm.
 *
 * Each line of input names a script, whose parts end with a semicolon and a newline: first settings,
 * as "SET key=value", then statements, of which the last is the job.  The answer is a line with the
 * job's seconds, its processor seconds, and the rows that the counting sink was left with.
 */
public class Driver {
    public static class CountChar extends ScalarFunction {
        public int eval(String string, String letter) {
            int count = 0;
            for (int at = -1; (at = string.indexOf(letter.charAt(0), at + 1)) >= 0;)
                count++;
            return count;
        }
    }

    private static long cpuTime() {
        return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getProcessCpuTime();
    }

    private static String run(String[] parts) throws Exception {
        Configuration settings = new Configuration();
        int next = 0;
        for (; parts[next].startsWith("SET "); next++) {
            String[] setting = parts[next].substring(4).split("=", 2);
            settings.setString(setting[0], setting[1]);
        }
        TableEnvironment tables = TableEnvironment.create(
            EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(settings).build());
        tables.createTemporarySystemFunction("count_char", CountChar.class);
        for (; next < parts.length - 1; next++)
            tables.executeSql(parts[next]);

        Connector.ROWS.reset();
        System.gc();
        TableResult job = tables.executeSql(parts[next]);
        long start = System.nanoTime();
        long cpu = cpuTime();
        job.getJobClient().get().getJobExecutionResult().get();
        return (System.nanoTime() - start) / 1e9 + " " + (cpuTime() - cpu) / 1e9 + " "
            + Connector.ROWS.sum();
    }

    public static void main(String[] arguments) {
        BufferedReader input =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try {
            for (String file; (file = input.readLine()) != null;)
                System.out.println(run(Files.readString(Path.of(file)).split(";\n")));
        } catch (Throwable error) {
            error.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
