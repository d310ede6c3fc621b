import java.io.BufferedInputStream;
import java.io.FileInputStream;
import java.security.cert.CertificateFactory;

/** Prints how many certificates Java loads from each bundle that is named. */
public class Certificates {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            try (var bundle = new BufferedInputStream(new FileInputStream(path))) {
                System.out.println(CertificateFactory.getInstance("X.509").generateCertificates(bundle).size());
            }
        }
    }
}
