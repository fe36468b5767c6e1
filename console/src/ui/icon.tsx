import logo from "../icon.svg";

const PATHS = {
  inbox: "M3 11l2.2-6.5h9.6L17 11v4.5H3zM3 11h4l1 2h4l1-2h4",
  jobs: "M10 3a7 7 0 100 14 7 7 0 000-14zM8.5 7.3v5.4L12.7 10z",
  audit: "M5 3h10v14l-2.5-1.5L10 17l-2.5-1.5L5 17zM8 7h4M8 10.5h4",
  spend: "M4.5 16.5v-5M10 16.5v-13M15.5 16.5v-8.5",
  fleet: "M3.5 4h13v5h-13zM3.5 11h13v5h-13zM6.3 6.5h.1M6.3 13.5h.1",
  access: "M7 9.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7zM9.5 10.5l7-7M14 6l2.2 2.2",
  freeze: "M10 2.5v15M3.5 6.25l13 7.5M3.5 13.75l13-7.5M8 3.7l2 1.8 2-1.8M8 16.3l2-1.8 2 1.8",
  leave: "M8 4H4v12h4M8.5 10H17M14 7l3 3-3 3",
  download: "M10 3v9.5M6.5 9l3.5 3.5L13.5 9M4 16.5h12",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg aria-hidden="true" width="18" height="18" viewBox="0 0 20 20" fill="none" stroke="currentColor">
      <path d={PATHS[name]} strokeWidth="1.5" strokeLinecap="round" strokeLinejoin="round" />
    </svg>
  );
}

export function Brand() {
  return (
    <div className="brand">
      <img src={logo} alt="" width="24" height="24" />
      Propylon
    </div>
  );
}
