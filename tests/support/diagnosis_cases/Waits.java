import java.net.*;
import java.nio.file.*;
import java.util.concurrent.*;

/** Ways for a Java program to wait. The first argument chooses one. */
public class Waits {
    static final CyclicBarrier both = new CyclicBarrier(2);

    static void take(Object first, Object second) {
        synchronized (first) {
            try { both.await(); } catch (Exception error) { return; }
            synchronized (second) { System.out.println("unreachable"); }
        }
    }

    public static void main(String[] args) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        Object a = new Object(), b = new Object();
        switch (args[0]) {
            case "monitors":
                new Thread(() -> take(a, b)).start();
                take(b, a);
                break;
            case "latch":
                new CountDownLatch(1).await();
                break;
            case "timed-monitor":
                synchronized (a) { a.wait(30_000); }
                break;
            case "server":
                new ServerSocket(0, 1, loopback).accept();
                break;
            case "port-and-sleep":
                try (ServerSocket held = new ServerSocket(0, 1, loopback)) { Thread.sleep(30_000); }
                break;
            case "client":
                new Socket(loopback, Integer.parseInt(System.getenv("FIXTURE")))
                    .getInputStream().read();
                break;
            case "watch":
                WatchService service = FileSystems.getDefault().newWatchService();
                Paths.get(".").register(service, StandardWatchEventKinds.ENTRY_CREATE);
                service.take();
        }
    }
}
