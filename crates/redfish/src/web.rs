//! The web page's files, as they are in `web/`. They hold no data: the page logs in and asks Redfish.

/// Nothing from elsewhere, nothing inline, and no way to turn text into markup.
pub(crate) const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files!(
    "index.html" "icon.svg" "style/frame.css" "style/widgets.css" "style/board.css" "style/narrow.css"
    "main.js" "dom.js" "redfish.js" "hardware.js" "widgets.js" "dialogs.js" "plot.js" "x509.js" "controls.js"
    "pages/login.js" "pages/overview.js" "pages/device.js" "pages/board.js" "pages/events.js"
    "pages/firmware.js" "pages/dumps.js" "pages/accounts.js"
);

pub(crate) struct File {
    pub(crate) media_type: &'static str,
    pub(crate) text: &'static str,
}

pub(crate) fn find(path: &str) -> Option<File> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix("/web/")? };
    let (_, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let media_type = match wanted.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some(File { media_type, text })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_whole_page_is_under_150_kib_as_it_is_sent() {
        assert!(super::FILES.iter().map(|(_, text)| text.len()).sum::<usize>() < 150 << 10);
    }
}
