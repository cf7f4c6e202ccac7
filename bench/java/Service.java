import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;

import com.sun.management.OperatingSystemMXBean;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Keeps a job running while it is given input.  Each command is answered with the sink's totals.
 *
 *   start KEYS SCRIPT   submit the job: settings, as "SET key=value", then statements
 *   await COUNT         wait until the sink's counts add up to so many
 *   settle              wait until RocksDB's compactions have ended, and collect garbage
 *   cancel              end the job
 */
public class Service {
    private static JobClient job;
    private static CompletableFuture<?> end;

    private static void start(int keys, String[] parts) throws Exception {
        Configuration settings = new Configuration();
        int next = 0;
        for (; parts[next].startsWith("SET "); next++) {
            String[] setting = parts[next].substring(4).split("=", 2);
            settings.setString(setting[0], setting[1]);
        }
        TableEnvironment tables = TableEnvironment.create(
            EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(settings).build());
        for (; next < parts.length - 1; next++)
            tables.executeSql(parts[next]);

        Totals.reset(keys);
        job = tables.executeSql(parts[next]).getJobClient().get();
        end = job.getJobExecutionResult();
    }

    private static void await(long count) throws Exception {
        while (Totals.COUNT.sum() < count) {
            if (end.isDone())
                throw new IllegalStateException("the job has ended: " + end.get());
            Thread.sleep(5);
        }
    }

    /** Waits for half a second in which the JVM uses under a third of a core, for up to 30 s. */
    private static void settle() throws Exception {
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

        System.gc();
        for (int tries = 0; tries < 60; tries++) {
            long before = system.getProcessCpuTime();
            Thread.sleep(500);
            if (system.getProcessCpuTime() - before < 500_000_000 / 3)
                return;
        }
    }

    private static void obey(String[] words) throws Exception {
        switch (words[0]) {
            case "start" -> start(Integer.parseInt(words[1]),
                                  Files.readString(Path.of(words[2])).split(";\n"));
            case "await" -> await(Long.parseLong(words[1]));
            case "settle" -> settle();
            case "cancel" -> {
                job.cancel().get();
                end.handle((result, cancellation) -> null).get();
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
    }

    public static void main(String[] arguments) {
        BufferedReader input =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream answers = System.out;

        // Flink logs its errors to System.out, where they would be taken for answers.
        System.setOut(System.err);
        try {
            for (String line; (line = input.readLine()) != null;) {
                obey(line.split(" ", 3));
                answers.println(Totals.COUNT.sum() + " " + Totals.AMOUNT.sum());
            }
        } catch (Throwable error) {
            error.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
